"""The command behind every figure in the docs that needs no GPU."""

from typing import NamedTuple


class Step(NamedTuple):
    """One benchmark. Its command follows `python -m`, and the words in braces are paths."""

    name: str
    command: str
    quick: str = ""  # further arguments, for a run that only shows that it works
    makes: str = ""  # the path that later steps read
    has_peers: bool = False  # it runs in the peers' environment


_LEARNING = "{data} --out {out}/learning --jobs 2"
_QUICK_LEARNING = "--quick --jobs 1"
_ETH = "{data}/drives/eth_sunnyday.mp4"
_FLEET_STUDY = Step(
    "fleet_study",
    "tandem study fleet --experiments all --seeds 10 --training-seeds 3 --fleets 10,50,200 --headline-steps 13000 "
    "--headline-steps-per-update 5 --train-once alexnet,coder,ablation,deadline,blocks,weights,learning_rate,capacity "
    "--report {out}/fleet-study.html --charts {out}",
    "--seeds 2 --training-seeds 1 --fleets 2,3 --steps 80 --headline-steps 80 --intervals 2 --detector-s 1 "
    "--processes 1",
)
_LANE_STUDY = Step(
    "lane_study",
    "tandem study lane --retrain {out}/lane --no-dqn --report {out}/lane-study.html --charts {out}",
    "--seeds 2 --seconds 4 --minutes 0.05 --decisions 40 --validation-episodes 2 --test-episodes 2 --threshold 0.01",
)

# By the page in docs/ that quotes them.
STEPS = {
    "benchmarks.md": (
        Step("labels", "benchmarks.labels {data}"),
        Step("long", "benchmarks.accuracy long {data} --out {out}", "--minutes 1", makes="bundle"),
        Step("short", "benchmarks.accuracy short {data} --out {out}", "--minutes 0.5 --drive korea_dusk"),
        Step("speed", "benchmarks.speed {bundle} {video}", "--turns 1 --command-frames 20", has_peers=True),
        Step("node", "benchmarks.node {bundle} {video} --peer {peers}", "--frames 20"),
        Step("overhead", "benchmarks.overhead {bundle} {video}", "--seconds 3 --rounds 1"),
        Step("startup", "benchmarks.startup {bundle} {video}", "--rounds 1"),
        Step("eager", "benchmarks.eager {data}", "--frames 1 --steps 8"),
        Step("interfaces", "benchmarks.interfaces {bundle} {data}", "--sizes small"),
        Step("edge", "benchmarks.edge {bundle} {video}", "--frames 10 --seconds 0.3"),
        Step("bags", "benchmarks.bags {video} {bundle}", "--frames 10"),
        Step("coding", "benchmarks.coding {bundle} {data}", "--frames 3"),
        Step(
            "large_tail",
            "benchmarks.large_tail {large} {data} --onto {bundle} --minutes 120",
            "--minutes 0.5 --frames 2 --drive kitti_0000 --rivals 1",
            makes="large",
        ),
        Step("stand_in", "benchmarks.gpu {large} {video} --stand-in --vehicles 50", "--vehicles 5 --seconds 1"),
        Step("replay", "benchmarks.replay {large} {data}", "--seconds 2 --frames 1"),
        Step(
            "live",
            f"benchmarks.live {{bundle}} {_ETH} {{data}}/oracle_labels/eth_sunnyday.json {{trace}}",
            "--seconds 3 --frames 10",
        ),
        Step("cell_live", "benchmarks.cell_live {bundle} {video}", "--seconds 1"),
        Step("loop", f"benchmarks.loop {_LEARNING} --steps 700 --batch 16", _QUICK_LEARNING),
        Step("light", "benchmarks.light", "--first-steps 5 --steps 5"),
        Step(
            "samplers_whole",
            "benchmarks.samplers {data} --out {out}/whole --jobs 2 --whole --steps 450",
            _QUICK_LEARNING,
        ),
        Step("samplers", f"benchmarks.samplers {_LEARNING}", _QUICK_LEARNING),
        Step("uplink", f"benchmarks.uplink {_LEARNING} --bundle {{bundle}}", _QUICK_LEARNING),
        Step("update", "benchmarks.update {bundle} {data}"),
        Step("swap", "benchmarks.swap {bundle} {video} --swaps 16", "--swaps 1"),
        Step("demo", "tandem demo --out {out}/demo", "--bundle {bundle}"),
        Step("tracking", "benchmarks.tracking {data}/mot15"),
    ),
    "scale.md": (
        Step("soak", f"benchmarks.soak {{bundle}} {_ETH}", "--minutes 3 --pace 6"),
        Step("scale", f"benchmarks.scale {{bundle}} {_ETH}", "--quick"),
    ),
    "faults.md": (Step("faults", "benchmarks.faults {bundle} {video}", "--only short"),),
    "limits.md": (Step("fuzz", "benchmarks.fuzz --seconds 60", "--runs 30"),),
    "fleet-study.md": (
        _FLEET_STUDY,
        Step("cell", "benchmarks.cell"),
        Step("maddpg", "benchmarks.maddpg", "--steps 100"),
        Step("fleet_selector", "benchmarks.fleet_selector", "--vehicles 2"),
    ),
    "lane-study.md": (
        _LANE_STUDY,
        Step("lane", "benchmarks.lane score", "--episodes 2"),
        Step("lane_teacher", "benchmarks.lane steady", "--episodes 2"),
    ),
}
