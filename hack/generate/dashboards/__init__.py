"""The chart's Grafana dashboards, built with Grafana's Foundation SDK."""

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from hack.generate.dashboards import health, leaderboard, run


def files() -> dict[str, str]:
    encoder, texts = JSONEncoder(indent=2, sort_keys=True, ensure_ascii=False), {}
    for module in (leaderboard, run, health):
        board = module.dashboard().build()
        texts[f"charts/proctor/dashboards/{board.uid}.json"] = encoder.encode(board) + "\n"
    return texts
