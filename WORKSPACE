workspace(name = "polar_tf")

load("//bazel:repositories.bzl", "stand_in", "venv")

venv(name = "venv")

register_toolchains("@venv//:toolchain")

# Bazel's built-in tools load these, and would download them.
stand_in(
    name = "rules_cc",
    language = "cc",
)

stand_in(
    name = "rules_java",
    language = "java",
)

stand_in(
    name = "rules_python",
    language = "python",
)

stand_in(name = "remote_coverage_tools")
