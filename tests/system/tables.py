"""What a database holds besides rows, apart from the order of columns and the names that Django made up."""

import re
from collections import Counter

_ON_POSTGRES = """
SELECT table_name::text, concat_ws(' ', column_name, udt_name, character_maximum_length, is_nullable,
    column_default, is_identity, collation_name) FROM information_schema.columns WHERE table_schema = 'public'
UNION ALL SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace
UNION ALL SELECT tablename::text, regexp_replace(indexdef, 'INDEX \\S+', 'INDEX') FROM pg_indexes
    WHERE schemaname = 'public'
UNION ALL SELECT tgrelid::regclass::text, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
"""


def schema_of(site):
    """Each table's columns, constraints, indexes and triggers, and the migrations that count as applied."""
    with site.database() as database:
        applied = database.execute("SELECT app, name FROM django_migrations").fetchall()
        if "DATABASE_URL" in site.environment:
            return Counter([*applied, *database.execute(_ON_POSTGRES)])
        made = database.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
    return Counter([*applied, *((table, part) for table, sql in made for part in _parts(sql))])


def _parts(sql):
    if sql.startswith("CREATE TABLE"):
        return re.split(r', (?="\w+" [a-z]|CONSTRAINT)', sql.partition(" (")[2].removesuffix(")"))
    return [re.sub(r'INDEX "\w+"', "INDEX", sql)]
