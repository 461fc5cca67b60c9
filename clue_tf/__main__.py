"""The `clue-tf` script, which starts even where only the packages for prediction are installed."""

import sys

from clue_tf.terminal import version_line

_LIGHT_VERBS = ("predict", "explain", "info", "serve", "export")
# What to install for a module that prediction or serving may miss.
_PACKAGES = {
    **dict.fromkeys(("typer", "rich"), "typer"),
    **dict.fromkeys(("fastapi", "uvicorn", "pydantic"), "fastapi uvicorn"),
    "yaml": "PyYAML",
    "bs4": "beautifulsoup4",
    **{name: name for name in ("numpy", "regex", "openpyxl", "pyarrow", "filelock")},
    **dict.fromkeys(("onnx", "onnxruntime"), "onnx onnxruntime"),
}


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(version_line())
        return
    try:
        from clue_tf import cli

        cli.main()
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) in ("", "clue_tf"):
            raise
        is_light = sys.argv[1:2] in ([], ["--help"], *([verb] for verb in _LIGHT_VERBS))
        advice = "Install clue_tf again with its dependencies, that is, without --no-deps."
        if is_light and module in _PACKAGES:
            advice = f"Install it with: pip install {_PACKAGES[module]}"
        print(f"Error: This needs the package {module}. {advice}", file=sys.stderr)
        raise SystemExit(2) from None


if __name__ == "__main__":
    main()
