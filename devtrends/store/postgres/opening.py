"""Opens the database that the configuration names."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from devtrends.config.settings import DatabaseSettings
from devtrends.store.postgres.database import Database


@asynccontextmanager
async def open_database(settings: DatabaseSettings) -> AsyncIterator[Database]:
    """The configured database, or else the private cluster. It is not migrated yet."""
    async with AsyncExitStack() as stack:
        if settings.dsn is not None:
            database = Database(settings.dsn)
        else:
            from devtrends.store.postgres.cluster import private_cluster

            assert settings.directory is not None
            cluster = await stack.enter_async_context(private_cluster(settings.directory))
            database = Database(cluster.dsn, revive=cluster.ensure_running)
        yield await stack.enter_async_context(database)
