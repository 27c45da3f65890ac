"""Lists the differences between the stored lock and a fresh one."""

from datetime import date

from dbt_grounded.commands.lock.file import Lock

_CAUSES = {
    "own": "its code, configuration or labels have changed",
    "checksums": "its file has changed",
    "everyone": "its grants have changed",
    "readers": "its grants or its readers have changed",
    "status": "its verdict has changed",
    "facts": "its columns, or the catalog's facts about them, have changed",
}


def differences(stored: Lock | None, current: Lock, max_age_days: int | None) -> list[str]:
    if stored is None:
        return ["There is no lock that can be read."]
    keys = sorted((stored.keys() | current.keys()) - {"checked"})
    found = [f"{key}: {cause}" for key in keys if (cause := _cause(key, stored, current))]
    if max_age_days:
        oldest = date.fromordinal(max(1, date.fromisoformat(current["checked"]).toordinal() - max_age_days))
        if str(stored.get("checked", "")) < oldest.isoformat():
            found.append(f"It was not written in the last {max_age_days} days.")
    return found


def _cause(key: str, stored: Lock, current: Lock) -> str:
    if key not in stored or key not in current:
        return "it is gone" if key in stored else "it is not in the lock"
    old, new = stored[key], current[key]
    if old == new:
        return ""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return "it has changed"
    changed = (cause for field, cause in _CAUSES.items() if old.get(field) != new.get(field))
    return next(changed, "what it depends on has changed")
