"""The words that go with every score: whether it is final, of the whole suite, and by the official rules."""

# Every query aggregates by this, so that a new operator Pod neither doubles nor breaks a line.
RUN = "run_namespace, run"

# Label: the runs that are marked, their word, and that of the others.
_MARKS = {
    "result": ("proctor_run_final == 0", "PARTIAL", "final"),
    "scope": ("proctor_run_subset == 1", "SUBSET", "full"),
    "settings": ('proctor_run_departures{type!="Subset"}', "CHANGED", "official"),
}
WARNINGS = {label: word for label, (_, word, _) in _MARKS.items()}
LEGEND = ", ".join("{{" + label + "}}" for label in _MARKS)
MEANING = (
    "PARTIAL: some tasks lack a result. SUBSET: some of the suite's tasks are left out. "
    "CHANGED: limits, judge or other settings are not the official ones."
)


def marked(scores: str) -> str:
    """Adds the labels result, scope and settings to a query that has the labels of a run."""
    joins = (
        f"* on ({RUN}) group_left ({label}) (\n"
        f'  label_replace(group by ({RUN}) ({flagged}), "{label}", "{warning}", "", "")\n'
        f'  or on ({RUN}) label_replace(group by ({RUN}) (proctor_run_info), "{label}", "{usual}", "", "")\n)'
        for label, (flagged, warning, usual) in _MARKS.items()
    )
    return "\n".join([f"({scores})", *joins])
