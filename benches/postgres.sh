# shellcheck shell=bash
# shellcheck source=tests/setup/postgres.sh
source tests/setup/postgres.sh

# With its defaults, so every commit is flushed to disk. A new cluster stalls each time it has to make a file for its
# write-ahead log. One that has been in use takes old files again, so this one is given some.
start_used_postgres() {
  need_postgres
  start_postgres -c fsync=on
  for _ in $(seq 60); do echo "SELECT pg_logical_emit_message(true, '', ''); SELECT pg_switch_wal();"; done |
    "$TOOLGATE_TEST_POSTGRES_BIN/psql" -Xq -v ON_ERROR_STOP=1 -o /dev/null -f - -c CHECKPOINT "$CLUSTER_URL"
}
