"""What an edge server is started with."""

from pydantic import Field

from tandem.core.settings import Settings


class EdgeSettings(Settings):
    """The edge server's models, address and capacity."""

    bundle: str = Field(default="", description="A bundle's folder, or a folder of bundles to serve them all.")
    store: str = Field(
        default="", description="The fleet's store, to follow its releases and revocations. Needs credentials."
    )
    pretrained: str = Field(
        default="",
        description="The oracle that answers vehicles with no bundle, or `none`. "
        "By default the usual oracle if no bundle is named, and else none.",
    )
    listen: str = Field(
        default="127.0.0.1:7750", description="HOST:PORT to listen on; 0.0.0.0:7750 is every interface."
    )
    credentials: str = Field(
        default="", description="The edge folder that `tandem fleet init` made. Needed to listen beyond loopback."
    )
    metrics: str = Field(
        default="", description="HOST:PORT for Prometheus metrics, or none by default. Beyond loopback they need TLS."
    )
    workers: int = Field(
        default=2,
        ge=1,
        le=256,
        description="Requests that the CPU works on at once, for light tails and again for heavy ones.",
    )
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for each worker.")
    queue_limit: int = Field(default=128, ge=1, le=4096, description="Requests that may wait in a lane.")
    poll_s: float = Field(default=5.0, ge=0.05, le=3600, description="Seconds between looks at the store.")
    policy_every_s: float = Field(
        default=60.0, ge=0, le=86400, description="Seconds between looks at the fleet, for its policy. 0 trains none."
    )
    shared_uplink: bool = Field(default=True, description="Whether the policy takes vehicles to share one cell.")
    state_folder: str = Field(default="~/.local/state/tandem", min_length=1, description="Where releases are kept.")
