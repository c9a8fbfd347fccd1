"""The one tool that the example agents have besides recall."""

from pathlib import Path

READ_FILE = {
    "name": "read_file",
    "description": "Reads a file, or lists a folder, under the working directory.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def read_file(arguments):
    if "path" not in arguments:
        return "Nothing has been archived yet; to read a file, give `path` to read_file."
    path = Path(arguments["path"]).resolve()
    if not path.is_relative_to(Path.cwd()) or not path.exists():
        return "There is no such file under the working directory."
    if path.is_dir():
        return "\n".join(sorted(child.name for child in path.iterdir()))
    return path.read_text(encoding="utf-8", errors="replace")
