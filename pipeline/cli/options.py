"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from .terminal import Format


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


Dataset = Annotated[str, typer.Argument(metavar="DATASET", help="A dataset in sensorlake.yaml.")]
AnyDataset = Annotated[str | None, typer.Argument(metavar="[DATASET]", help="A dataset; all if left out.")]
Sid = Annotated[str, typer.Argument(metavar="SID", help="A device.")]
Channel = Annotated[str, typer.Argument(metavar="CHANNEL", help="A channel.")]
Sids = Annotated[list[str] | None, typer.Option("--sid", metavar="S", help="Only this device; may be repeated.")]
Channels = Annotated[
    list[str] | None, typer.Option("--channel", metavar="X", help="Only this channel; may be repeated.")
]
From = Annotated[str | None, typer.Option("--from", metavar="T", help="From this time on.")]
To = Annotated[str | None, typer.Option("--to", metavar="T", help="Up to, but without, this time.")]
AsOf = Annotated[str | None, typer.Option("--as-of", metavar="C", help="As of a commit number, a time or a release.")]
By = Annotated[str, typer.Option("--by", metavar="WHO", help="Who does this; goes on record.")]
Reason = Annotated[str, typer.Option("--reason", metavar="WHY", help="Why; goes on record.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")]
Unmask = Annotated[bool, typer.Option("--unmask", help="Show what is labelled pii, too.")]
TableFormat = Annotated[Format | None, typer.Option("--format", help="Default: table, or by the suffix of -o.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file.")]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="For people, or for programs.")]
AnyBy = Annotated[str | None, option("--by", "WHO", "Who does this; goes on record.")]
AnyReason = Annotated[str | None, option("--reason", "WHY", "Why; goes on record.")]
