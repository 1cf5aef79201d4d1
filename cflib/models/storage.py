"""The model format: model.json describes a tree of values, whose arrays are Parquet files."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import StructType
from scipy import sparse

from cflib.errors import InputError
from cflib.kernels.arrays import csr
from cflib.lake.files import Location
from cflib.models.registry import SAVED_CLASSES
from cflib.stages.counts import Catalogue

FORMAT = 1
CSR_PARTS = ("data", "indices", "indptr")


def save_model(target: Location, catalogue: Catalogue, scorer: Any, about: dict[str, Any]) -> None:
    if target.exists():
        raise InputError(f"{target} already exists. Save the model to a new path.")
    with target.writing() as folder:
        folder.mkdir()
        pq.write_table(pa.table({"item": catalogue.ids}), folder / "items.parquet")
        tree = _write(folder, "scorer", scorer)
        description = {
            "format": FORMAT,
            **about,
            "items": StructType().add("item", catalogue.id_type).jsonValue(),
            "scorer": tree,
            "sha256": {file.name: _digest(file) for file in sorted(folder.iterdir())},
        }
        (folder / "model.json").write_text(json.dumps(description, indent=2, allow_nan=False))


def load_model(source: Location) -> tuple[Catalogue, Any, dict[str, Any]]:
    """Open a model folder, or the run folder that holds one. Returns what `save_model` took."""
    if (source / "model/model.json").exists():
        source = source / "model"
    if not (source / "model.json").exists():
        raise InputError(f"{source} holds no cflib model. Give the output folder of a run.")
    with source.reading() as folder:
        try:
            return _read_folder(folder, source)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _damaged(source, "model.json") from error


def _read_folder(folder: Path, source: Location) -> tuple[Catalogue, Any, dict[str, Any]]:
    about = json.loads((folder / "model.json").read_bytes())
    if (version := about.pop("format")) > FORMAT:
        raise InputError(
            f"The model in {source} has format {version}, and this cflib reads up to format "
            f"{FORMAT}. Upgrade cflib."
        )
    files = {file.name: file for file in folder.iterdir()}
    for name, digest in about.pop("sha256").items():
        if name not in files or _digest(files[name]) != digest:
            raise _damaged(source, name)
    id_type = StructType.fromJson(about.pop("items"))["item"].dataType
    catalogue = Catalogue(_column(files["items.parquet"]), id_type)
    return catalogue, _read(files, "scorer", about.pop("scorer")), about


def _write(folder: Path, name: str, value: Any) -> Any:
    if is_dataclass(value):
        kind = next(key for key, saved in SAVED_CLASSES.items() if type(value) is saved)
        parts = {
            f.name: _write(folder, f"{name}.{f.name}", getattr(value, f.name))
            for f in fields(value)
        }
        return {"kind": kind, "fields": parts}
    if sparse.issparse(value):
        for part in CSR_PARTS:
            _write(folder, f"{name}.{part}", getattr(value, part))
        return {"kind": "csr", "shape": value.shape}
    if isinstance(value, np.ndarray):
        if not np.isfinite(value).all():
            raise ArithmeticError(f"The model's {name} holds values that are not finite.")
        table = pa.table({"value": value.ravel()})
        pq.write_table(table, folder / f"{name}.parquet", use_dictionary=False)
        return {"kind": "array", "shape": value.shape}
    return value


def _read(files: dict[str, Path], name: str, node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node["kind"] == "array":
        return _array(files, name).reshape(node["shape"])
    if node["kind"] == "csr":
        data, indices, starts = (_array(files, f"{name}.{part}") for part in CSR_PARTS)
        return csr(data, indices, starts, node["shape"][1])
    parts = {key: _read(files, f"{name}.{key}", child) for key, child in node["fields"].items()}
    return SAVED_CLASSES[node["kind"]](**parts)


def _array(files: dict[str, Path], name: str) -> np.ndarray:
    return _column(files[f"{name}.parquet"]).to_numpy(zero_copy_only=False, writable=True)


def _column(file: Path) -> pa.Array:
    return pq.ParquetFile(file).read().column(0).combine_chunks()


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _damaged(source: Location, name: str) -> InputError:
    return InputError(
        f"The model in {source} is damaged: {name} is missing or has changed. "
        "Restore the folder from a copy, or fit again."
    )
