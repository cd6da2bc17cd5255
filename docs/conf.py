from importlib import metadata

project = "gp"
release = metadata.version("hessian-gp")

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",  # bundles MathJax, so that formulas show without a network
    "numpydoc",
]
exclude_patterns = ["_build"]
default_role = "py:obj"

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give types together with shapes
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"gp {release}"
html_show_copyright = False
