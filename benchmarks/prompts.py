"""Requests for the speculation benchmark: two to repeat, and two for free text."""

_CODE = '''\
def summarize(path, column):
    """Return the count, the mean and the range of one column of a CSV file."""
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    values = [float(row[column]) for row in rows if row[column]]
    if not values:
        raise ValueError(f"no numbers in {column}")
    return {
        "count": len(values),
        "mean": sum(values) / len(values),
        "range": (min(values), max(values)),
    }
'''
_NOTICE = """\
The library on Mill Street will close for repairs on the first Monday of March, and \
should open again by the end of May. While it is closed, books may be returned at the \
town hall or at the swimming pool, and no fines will be charged. A van with about two \
thousand titles will stop in the market square on Tuesdays and Saturdays, from nine \
until noon. The reading group for children moves to the school in Orchard Lane.\
"""

REQUESTS = {
    "edit": f"Rename this function to `describe`.\n\n```python\n{_CODE}```",
    "quote": f"Repeat this notice word for word.\n\n{_NOTICE}",
    "story": "Write a short story about a lighthouse keeper who finds a map.",
    "explain": "Explain why the sky is blue.",
}
