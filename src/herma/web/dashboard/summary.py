"""What the pages need to know of a whole audit trail. Each row is read only once, however long the trail is."""

import threading
import time
from collections import Counter
from sqlite3 import Connection

from herma.store.audit import MIGRATIONS, Audit
from herma.store.checkpoints.storage import store_path
from herma.store.checkpoints.values import upward

SLOT_SECONDS = 900
"""Every time zone's hours begin at a multiple of this."""
_CHARTED_SECONDS = 31 * 24 * 3600
_LONGEST_PATH = 4096
# An action has a row for its decision. It may have others for its ending and, if it asked, for an answer.
_VERDICTS = f"""
    SELECT time / {SLOT_SECONDS * 10**6}, verdict, count(*) FROM audit NOT INDEXED
    WHERE id > ? AND verdict != '' AND outcome NOT IN ('finished', 'failed', 'timed_out', 'interrupted')
    AND (verdict = 'allow' OR request = '' OR NOT EXISTS (
        SELECT 1 FROM audit AS earlier INDEXED BY audit_request
        WHERE request = audit.request AND id < audit.id AND verdict = audit.verdict
    )) GROUP BY 1, 2
"""
_FIRST_SINCE = "SELECT min(id) FROM audit INDEXED BY audit_time WHERE time >= ?"
_FOLDERS = "SELECT iif(kind = 'write', text, cwd) FROM audit WHERE id > ? GROUP BY 1 ORDER BY max(id)"


class Summary:
    """Of one profile. Safe to share between threads."""

    def __init__(self, started_in: str) -> None:
        self._lock = threading.Lock()
        self._verdicts: Counter[tuple[int, str]] = Counter()
        self._folders = {store_path("", each): each for each in upward(started_in)}
        self._pruned_id = self._counted_id = self._listed_id = 0

    def verdicts(self, audit: Audit) -> Counter[tuple[int, str]]:
        """Counts of the last month's actions, by the number of their slot of time and their verdict."""
        audit.database.ensure("audit", MIGRATIONS)
        with self._lock, audit.database.snapshot() as connection:
            last_id = self._last_id(audit, connection)
            if not self._counted_id:
                first = connection.execute(_FIRST_SINCE, ((time.time() - _CHARTED_SECONDS) * 10**6,)).fetchone()[0]
                self._counted_id = max((first or last_id + 1) - 1, self._pruned_id)
            rows = connection.execute(_VERDICTS, (self._counted_id,)).fetchall()
            self._verdicts.update({(slot, verdict): count for slot, verdict, count in rows})
            self._counted_id = last_id
            return self._verdicts.copy()

    def folders(self, audit: Audit) -> dict[str, str]:
        """Those that may be workspaces, by the name that their checkpoints would have; the last one used first."""
        audit.database.ensure("audit", MIGRATIONS)
        with self._lock, audit.database.snapshot() as connection:
            last_id = self._last_id(audit, connection)
            for (path,) in connection.execute(_FOLDERS, (self._listed_id,)):
                for folder in upward(path[:_LONGEST_PATH]):
                    self._folders.pop(name := store_path("", folder), None)
                    self._folders[name] = folder
            self._listed_id = last_id
            return dict(reversed(self._folders.items()))

    def _last_id(self, audit: Audit, connection: Connection) -> int:
        """A trail that has been pruned, or replaced by a shorter one, is read afresh."""
        ends = audit.ends(connection)
        if ends.pruned_id != self._pruned_id or ends.last_id < max(self._counted_id, self._listed_id):
            self._verdicts.clear()
            self._pruned_id, self._counted_id, self._listed_id = ends.pruned_id, 0, 0
        return ends.last_id
