# See docs/bazel.md. Third-party packages come from .venv.

py_library(
    name = "library",
    srcs = glob(["polar_tf/**/*.py"]),
    data = glob(
        ["polar_tf/**"],
        exclude = [
            "**/*.py",
            "**/__pycache__/**",
        ],
    ),
    visibility = ["//visibility:public"],
)

[
    py_binary(
        name = command,
        srcs = ["polar_tf/{}.py".format(command)],
        deps = [":library"],
    )
    for command in [
        "cluster",
        "compare",
        "demo",
        "ingest",
        "pairs",
        "prepare",
        "render",
        "sweep",
        "topics",
        "train",
        "trend",
    ]
]

# What tests read besides the package: settings, fixtures, and the files that they check.
filegroup(
    name = "test_data",
    srcs = glob(
        [
            "*.md",
            "*.toml",
            "*.txt",
            "benchmarks/**",
            "datasets/**",
            "docs/**",
            "tests/**",
            "trainers/**",
        ],
        exclude = [
            "**/__pycache__/**",
            "tests/**/test_*.py",
        ],
    ),
)

[
    py_test(
        name = file[:-len(".py")],
        timeout = "long",
        srcs = [
            file,
            "//bazel:run_pytest.py",
        ],
        args = [file],
        data = [":test_data"],
        main = "//bazel:run_pytest.py",
        deps = [":library"],
    )
    for file in glob(["tests/**/test_*.py"])
]
