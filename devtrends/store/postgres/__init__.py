"""PostgreSQL itself: connections, the private cluster, migrations and backups."""
