"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Input = Annotated[
    str, typer.Argument(metavar="INPUT", help="A video, an image, a folder of images, or a camera such as /dev/video0.")
]
BundleOption = Annotated[Path, typer.Option("--bundle", metavar="BUNDLE", help="A folder that `tandem train` made.")]
JsonOption = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Also write the result as JSON.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads for inference. By default the runtime chooses.")]
