"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_namespace_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

SUFFIX = "_requirements"
extras = {key.removesuffix(SUFFIX): value.split() for key, value in settings.items() if key.endswith(SUFFIX)}
extras["dev"] += extras["notebooks"] + extras["analysis"] + extras["dask"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    author=settings["author"],
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    packages=find_namespace_packages(include=["psorisk_ifco*"], exclude=["*.__pycache__"]),
    include_package_data=True,
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
