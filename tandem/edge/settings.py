"""What an edge server is started with."""

from pydantic import Field

from tandem.core.settings import Settings


class EdgeSettings(Settings):
    """The edge server's models, address and capacity."""

    bundle: str = Field(min_length=1, description="A bundle's folder, or a folder of bundles to serve them all.")
    listen: str = Field(
        default="127.0.0.1:7750", description="HOST:PORT to listen on; 0.0.0.0:7750 is every interface."
    )
    credentials: str = Field(
        default="", description="The edge folder that `tandem fleet init` made. Needed to listen beyond loopback."
    )
    workers: int = Field(default=2, ge=1, le=256, description="Requests that are worked on at once.")
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for each worker.")
    queue_limit: int = Field(default=128, ge=1, le=4096, description="Requests that may wait, over all vehicles.")
