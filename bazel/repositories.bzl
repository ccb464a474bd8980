"""Local repositories, so that Bazel downloads nothing."""

_RUNTIME = """
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

py_runtime(
    name = "python",
    interpreter_path = "{python}",
    python_version = "PY3",
    stub_shebang = "#!{python}",
)

py_runtime_pair(name = "pair", py3_runtime = ":python")

toolchain(
    name = "toolchain",
    toolchain = ":pair",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

def _venv(context):
    python = context.path(Label("//:WORKSPACE")).dirname.get_child(".venv").get_child("bin").get_child("python")
    if not python.exists:
        fail("{} is missing. Install the project into .venv first.".format(python))
    context.file("BUILD", _RUNTIME.format(python = python))

venv = repository_rule(_venv, local = True, doc = "The Python of .venv, with its packages.")

_NATIVE_RULES = {
    "cc": ["cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
    "java": ["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"],
    "python": ["py_binary", "py_library", "py_runtime", "py_test"],
}

def _stand_in(context):
    language = context.attr.language
    if not language:
        names = ["coverage_report_generator", "lcov_merger"]
        target = "filegroup(name = '{}', visibility = ['//visibility:public'])\n"
        context.file("BUILD", "".join([target.format(name) for name in names]))
        return
    rule = "def {0}(**attributes):\n    native.{0}(**attributes)\n"
    context.file(language + "/BUILD")
    context.file(language + "/defs.bzl", "".join([rule.format(name) for name in _NATIVE_RULES[language]]))

stand_in = repository_rule(
    _stand_in,
    attrs = {"language": attr.string()},
    doc = "A language's rules as the native ones or, with no language, empty coverage tools.",
)
