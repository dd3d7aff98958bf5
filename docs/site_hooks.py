"""MkDocs hooks that add the README, the changelog and the examples to the site.

Links are written to work in a checkout. Here they are pointed at the site's copy of each page.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
# The pages outside docs/, and where each goes in the site.
OUTSIDE = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"} | {
    page: f"examples/{page.parent.name}.md" for page in sorted(ROOT.glob("examples/*/README.md"))
}
LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?!https?:)(?P<path>[^)#\s]+)(?P<anchor>#[^)\s]*)?\)")


def on_config(config: MkDocsConfig) -> None:
    """Give headings the anchors that GitHub gives them, so that one link serves both."""
    config.mdx_configs["toc"]["slugify"] = lambda title, dash: re.sub(r"[^\w -]", "", title.lower()).replace(" ", dash)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, address in OUTSIDE.items():
        files.append(File.generated(config, address, abs_src_path=str(source)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def relink(link: re.Match[str]) -> str:
        target = (Path(str(page.file.abs_src_path)).parent / link["path"]).resolve()
        if not target.exists():
            return link[0]  # MkDocs reports it
        address = OUTSIDE.get(target) or OUTSIDE.get(target / "README.md")
        if address:
            target = DOCS / address
        elif target.is_dir() or not target.is_relative_to(DOCS):
            return link["text"]  # a folder or source code, for which the site has no page
        path = Path(os.path.relpath(target, (DOCS / page.file.src_uri).parent)).as_posix()
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return LINK.sub(relink, markdown)


def on_page_content(html: str, **_: object) -> str:
    """Drop the backslash that GitHub needs before a `|` in a table's cell."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)
