"""Keep Aegra from hiding store items, and from pruning conversations away."""

from aegra_api.api import store
from aegra_api.core import database
from aegra_api.services import thread_ttl
from langgraph.store.postgres import AsyncPostgresStore
from langgraph.store.postgres.base import Migration

from deploy.workarounds import wrap
from deploy.workarounds.pruning import keep_latest


class ExactStore(AsyncPostgresStore):
    """A store without the HNSW index, which finds the whole table's nearest rows and only then
    drops other users'. Every search here is within one namespace, where a scan is complete.

    `kind: "flat"` asks for the same, but the async store raises on it.
    """

    VECTOR_MIGRATIONS = tuple(
        Migration("SELECT") if "store_vectors_embedding_idx" in step.sql else step
        for step in AsyncPostgresStore.VECTOR_MIGRATIONS
    )


def apply() -> None:
    wrap(database, "AsyncPostgresStore", lambda stock, **options: ExactStore(**options))
    # Aegra moves every store request under ("users", identity), unescaped. That fails for
    # a.b@x.org, and hides the documents from an admin. Our own rules decide instead.
    wrap(store, "apply_namespace_scoping", lambda stock, namespace, user: namespace)
    wrap(thread_ttl, "_prune_checkpoint_history", keep_latest)
