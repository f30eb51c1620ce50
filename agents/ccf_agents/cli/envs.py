"""`ccf envs`"""


def run(match: str = "", /, ids: bool = False) -> None:
    """List the environments, with their sizes and the views that they offer.

    Args:
        match: List only the ids that contain this text, such as chain or n3d2.
        ids: Print the ids alone, one to a line.
    """
    from ccf_gym.registry import ENTRIES

    entries = [entry for entry in ENTRIES if match.lower() in entry.id.lower()]
    if not entries:
        families = dict.fromkeys(entry.id.split("-")[1] for entry in ENTRIES)
        raise ValueError(f"no id contains {match!r}; the families are {', '.join(families)}")
    if ids:
        print(*(entry.id for entry in entries), sep="\n")
        return
    rows: list[tuple[str, ...]] = [("id", "states", "inputs", "steps", "views", "plant")]
    for entry in entries:
        sizes = map(str, (*(entry.sizes or (sum(entry.orders), len(entry.orders))), entry.steps))
        views = "state, position" if entry.physical else "state"
        rows.append((entry.id, *sizes, views, entry.summary))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
