"""Makes the README's pictures and links work on the package index and the napari hub."""

import os
import re
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


def with_absolute_links(readme: str, repository: str, tag: str) -> str:
    """Without a repository to point at, pictures are left out and links become plain text."""

    def absolute(link: re.Match[str]) -> str:
        is_picture, text, target = link.groups()
        if not repository:
            return "" if is_picture else text
        return (
            f"{is_picture}[{text}]({repository}/{'raw' if is_picture else 'blob'}/{tag}/{target})"
        )

    return re.sub(r"(!?)\[([^]]*)\]\((?!https?:|#)([^)]+)\)", absolute, readme)


class ReadmeHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        readme = Path(self.root, "README.md").read_text(encoding="utf-8")
        repository = os.environ.get("SHAPEMAPS_REPOSITORY", "")
        text = with_absolute_links(readme, repository, f"v{metadata['version']}")
        metadata["readme"] = {"content-type": "text/markdown", "text": text}
