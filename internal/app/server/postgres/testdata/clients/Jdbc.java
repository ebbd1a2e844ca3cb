import java.math.BigDecimal;
import java.sql.*;
import java.util.ArrayList;
import java.util.List;

/** Uses the server as PostgreSQL's JDBC driver does. */
public class Jdbc {
  static void same(Object got, Object want) {
    if (!want.equals(got)) throw new AssertionError("got " + got + ", want " + want);
  }

  static String listed(ResultSet rows, String... columns) throws SQLException {
    List<String> all = new ArrayList<>();
    while (rows.next()) for (String column : columns) all.add(rows.getString(column));
    return String.join(" ", all);
  }

  static Connection connect() throws SQLException {
    return DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/shop", "streamsql", "secret");
  }

  public static void main(String[] args) throws Exception {
    Connection conn = connect();
    conn.createStatement().execute("CREATE TABLE t (i INT, d DECIMAL(8,2), s TEXT, at TIMESTAMP, day DATE, ok BOOLEAN, f DOUBLE, ints INT[], PRIMARY KEY (s, i));"
        + "CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM s");
    values(conn);
    metadata(conn.getMetaData());
    subscription(conn);
  }

  static void values(Connection conn) throws SQLException {
    Timestamp at = Timestamp.valueOf("2026-03-02 01:00:00.25");
    Date day = Date.valueOf("2026-03-02");
    PreparedStatement insert = conn.prepareStatement("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    for (int i = 0; i < 10; i++) {
      Object[] row = {i, new BigDecimal("-1.50"), "é", at, day, true, 0.5, conn.createArrayOf("int8", new Long[] {1L, 2L})};
      for (int c = 0; c < row.length; c++) insert.setObject(c + 1, row[c]);
      insert.addBatch();
    }
    same(insert.executeBatch()[9], 1);
    PreparedStatement select = conn.prepareStatement("SELECT * FROM t WHERE i = ? AND at = ?");
    for (int i = 0; i < 10; i++) { // From the fifth time on, the rows are binary.
      select.setInt(1, i);
      select.setTimestamp(2, at);
      ResultSet row = select.executeQuery();
      row.next();
      same(List.of(row.getObject(1), row.getObject(2), row.getObject(3), row.getObject(4), row.getObject(5), row.getObject(6), row.getObject(7)),
          List.of((long) i, new BigDecimal("-1.50"), "é", at, day, true, 0.5));
      same(List.of((Object[]) row.getArray(8).getArray()), List.of(1L, 2L));
      ResultSetMetaData columns = row.getMetaData();
      same(columns.getColumnTypeName(2) + columns.getScale(2) + columns.isAutoIncrement(1), "numeric2false");
    }
  }

  static void metadata(DatabaseMetaData meta) throws SQLException {
    same(listed(meta.getCatalogs(), "TABLE_CAT"), "shop");
    same(listed(meta.getSchemas(), "TABLE_SCHEM"), "information_schema pg_catalog public sys");
    same(listed(meta.getTables("shop", "public", "%", new String[] {"TABLE", "MATERIALIZED VIEW"}), "TABLE_NAME", "REMARKS"), "v null s stream t null");
    same(listed(meta.getColumns(null, null, "t", "_"), "COLUMN_NAME", "TYPE_NAME", "DECIMAL_DIGITS", "IS_NULLABLE"),
        "i int8 0 NO d numeric 2 YES s text 0 NO f float8 17 YES");
    same(listed(meta.getPrimaryKeys(null, "public", "t"), "COLUMN_NAME", "KEY_SEQ"), "s 1 i 2");
    same(listed(meta.getIndexInfo(null, "public", "t", false, false), "INDEX_NAME", "COLUMN_NAME"), "t_pkey s t_pkey i");
    same(listed(meta.getBestRowIdentifier(null, "public", "t", 0, false), "COLUMN_NAME"), "i s");
    same(listed(meta.getTypeInfo(), "TYPE_NAME").contains("timestamptz"), true);
    same(listed(meta.getTablePrivileges(null, "public", "t"), "PRIVILEGE").contains("SELECT"), true);
    for (ResultSet none : List.of(meta.getImportedKeys(null, null, "t"), meta.getExportedKeys(null, null, "t"), meta.getProcedures(null, null, "%"),
        meta.getFunctions(null, null, "%"), meta.getUDTs(null, null, "%", null), meta.getFunctionColumns(null, null, "%", "%"))) {
      same(none.next(), false);
    }
    same(meta.getMaxTableNameLength(), 63);
    same(meta.getSQLKeywords().contains("subscribe"), true);
    same(meta.getConnection().getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
    same(meta.getConnection().getSchema() + meta.getConnection().isValid(60), "publictrue");
  }

  static void subscription(Connection writer) throws SQLException {
    Connection conn = connect();
    conn.setAutoCommit(false);
    Statement statement = conn.createStatement();
    statement.setFetchSize(3);
    same(listed(statement.executeQuery("SELECT i FROM t"), "i"), "0 1 2 3 4 5 6 7 8 9");
    writer.createStatement().execute("INSERT INTO s VALUES (1)");
    ResultSet changes = statement.executeQuery("SUBSCRIBE v");
    for (String want : List.of("+1", "-1", "+2")) {
      changes.next();
      same(changes.getString("_op") + changes.getLong("n"), want);
      if (want.equals("+1")) writer.createStatement().execute("INSERT INTO s VALUES (1)");
    }
    conn.commit();
    same(listed(statement.executeQuery("SELECT name FROM sys.queries WHERE status = 'running'"), "name"), "v");
  }
}
