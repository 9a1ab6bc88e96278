"""Networks in torch: staged models, bottlenecks and oracles."""
