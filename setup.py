from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).absolute().parent

PACKAGE = {
    "name": "clue_tf",
    "version": "0.1.0",
    "description": "Text classifiers that learn word clusters and align tokens to them",
    "long_description": (ROOT / "README.md").read_text(encoding="utf-8"),
    "long_description_content_type": "text/markdown",
    "python_requires": ">=3.11",
    "packages": find_packages(str(ROOT), include=["clue_tf", "clue_tf.*"]),
    "package_data": {
        "clue_tf": ["py.typed"],
        "clue_tf.datasets": ["sample/*.csv"],
        "clue_tf.export": ["runtimes/*/*"],
        **{
            f"clue_tf.{name}": ["assets/*"]
            for name in ("discovery", "labelling", "pages", "report", "serve")
        },
    },
    "entry_points": {"console_scripts": ["clue-tf = clue_tf.__main__:main"]},
}
# constraints.txt holds the exact versions that the tests run on.
# light/setup.py installs only the first of these two lists.
TO_PREDICT = [
    "fastapi>=0.169,<1",
    "filelock>=3.18,<5",
    "httptools>=0.6,<1",  # with which uvicorn parses requests faster
    "numpy>=2.0,<3",
    "onnx>=1.17,<2",
    "onnxruntime>=1.20,<2",
    "prometheus_client>=0.20,<1",
    "py3langid>=0.4,<0.5",
    "pyarrow>=16",
    "pydantic>=2.7,<3",
    "regex>=2024.4",
    "rich>=13.7,<16",
    "threadpoolctl>=3.1,<4",
    "tokenizers>=0.21,<2",
    "typer>=0.20,<1",
    "uvicorn>=0.58,<1",
]
TO_TRAIN = [
    "beautifulsoup4>=4.12,<5",  # TFDS needs it for AG News's Google Drive link
    "huggingface_hub>=0.34,<3",
    "importlib_resources>=6",  # TFDS imports it without declaring it
    "jinja2>=3.1,<4",
    "joblib>=1.4,<2",
    "keras-tuner>=1.4.8,<2",
    "keras>=3.16,<4",
    "matplotlib>=3.9,<4",
    "ml_dtypes>=0.5,<1",
    "openpyxl>=3.1,<4",
    "pandas>=2.2,<4",
    "pooch>=1.8,<2",
    "psutil>=5.9",
    "PyYAML>=6,<7",
    "requests>=2.28,<3",
    "safetensors>=0.5,<1",
    "scikit-learn>=1.6,<2",
    "scipy>=1.13,<2",
    "tensorboard>=2.22,<2.23",  # Keras Tuner imports it without declaring it
    "tensorflow-datasets>=4.9.10,<5",
    "tensorflow>=2.22,<2.23",
    "tqdm>=4.66,<5",  # Pooch's progress bar
]
EXTRAS = {
    "gpu": ["tensorflow[and-cuda]"],
    "experiments": ["fasttext>=0.9.3,<1"],
    "spark": ["pyspark>=4,<5"],
    "onnx": ["tf2onnx>=1.17,<2"],
    "notebooks": ["ipywidgets>=8.1,<9", "notebook>=7.2,<8"],
    "dev": [
        "hypothesis",
        "import-linter",
        "mypy",
        "pandas-stubs",
        "playwright",
        "pyspark",
        "pytest",
        "pytest-xdist",
        "ruff",
        "schemathesis",
        "types-openpyxl",
        "types-PyYAML",
        "types-regex",
    ],
}

if __name__ == "__main__":
    setup(**PACKAGE, install_requires=TO_PREDICT + TO_TRAIN, extras_require=EXTRAS)
