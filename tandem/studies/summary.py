"""A measured classifier as plain text."""

from tandem.reports.text import table
from tandem.studies.measured_network import PAYLOADS, MeasuredNetwork, codec_name, strategy_name


def describe_network(network: MeasuredNetwork) -> str:
    """Its exits, and the last exit's accuracy through each payload. Only validation figures guide a further run."""
    manifest, rows, last = network.manifest, network.validation.strategies, network.exits[-1]

    def cell(codec: str) -> str:
        row = rows[strategy_name(codec, last)]
        return f"{row.accuracy * 100:.0f}/{row.bytes:.0f}"

    facts = [f"{key.replace('_', ' ').capitalize()}: {value}" for key, value in manifest.origin.items()]
    facts.append(f"The bundle agrees with torch on {network.agreement:.1%} of the answers tried.")
    exits = [[name, f"{rows[name].accuracy:.2%}", f"{rows[name].vehicle_flops / 1e6:.0f}"] for name in network.exits]
    jpegs = [[name, cell(name)] for name, codec in manifest.codecs.items() if codec.kind == "jpeg"]
    blocks = ["\n".join(facts), table([["exit", "accuracy", "MFLOP"], *exits])]
    blocks += [f"Accuracy in % / bytes, at {last}, on {network.validation.frames} validation pictures:"]
    splits = [each for each in network.splits if each not in network.exits]
    numbers = range(1, sum(each.kind == "encoder" for each in network.layers.values()) // len(splits) + 1)
    for payload in PAYLOADS:
        lines = [[split, *(cell(codec_name(split, number, payload)) for number in numbers)] for split in splits]
        blocks.append(table([[payload, *(f"ae{number}" for number in numbers)], *lines]))
    return "\n\n".join([*blocks, table(jpegs)])
