# The site that `make docs` renders. Chapters are in the order of their file names.
project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    code-overflow: wrap
    grid: {body-width: 1100px, margin-width: 200px}
    html-math-method: mathml  # so that the site works offline

website:
  search: true
  page-navigation: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - {section: "1. The swarm (PSORisk)", contents: "01_swarm/*"}
      - {section: "2. Asking and stopping (IFCO)", contents: "02_acquisition/*"}
      - {section: "The papers' experiments", contents: "analysis/*.ipynb"}
      - {section: "3. The card", contents: "03_card/*"}
      - {section: "4. The default search", contents: "04_search/*"}
      - {section: "5. Assessment", contents: "05_assess/*"}
      - {section: "6. Exports", contents: "06_export/*"}
      - {section: "7. Files and data sets", contents: "07_data/*"}
      - {section: "8. Columns, rows and workers", contents: "08_core/*"}
      - {section: "9. The command line", contents: "09_cli/*"}
      - {section: "10. Other outcomes", contents: "10_outcomes/*"}
      - {section: "Benchmarks", contents: "benchmarks/*.ipynb"}

metadata-files: [nbdev.yml]
