-- The streams of the CQL queries, with the same rows, so that the two dialects can be compared.
INCLUDE '../cql/schema.sql';
