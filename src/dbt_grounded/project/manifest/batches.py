"""A build leaves a microbatch model's SQL out of the manifest, and writes a file for each batch instead."""

from pathlib import Path, PurePosixPath

from dbt_grounded.project.artifact import Manifest


def add_batch_sql(manifest: Manifest, target_folder: Path) -> None:
    """Give each such model the SQL of its newest batch, unless dbt has parsed the model again since."""
    for node in manifest.nodes.values():
        if node.config.incremental_strategy == "microbatch" and node.compiled_code is None:
            model_file = PurePosixPath(node.original_file_path.replace("\\", "/"))
            folder = target_folder / "compiled" / node.package_name / model_file.with_suffix("")
            batches = [(file.stat().st_mtime, file) for file in folder.glob("*.sql")]
            if batches and max(batches)[0] >= node.created_at:
                node.compiled_code = max(batches)[1].read_text("utf-8", "replace")
