-- The columns have the names and types that they have in PostgreSQL 14, which is what clients ask for.
-- With no DEFAULT, one is false, 0 or '' if it is a bool, a whole number or a char, and otherwise NULL.

-- These get their rows in tables.go.

CREATE TABLE pg_database (oid oid DEFAULT 1, datname name, datdba oid DEFAULT 10, encoding int4 DEFAULT 6, datistemplate bool,
  datallowconn bool DEFAULT true, datconnlimit int4 DEFAULT -1, datfrozenxid oid, datminmxid oid, dattablespace oid DEFAULT 1663,
  datcollate text DEFAULT 'C', datctype text DEFAULT 'C', datacl text[]);
CREATE TABLE pg_roles (rolname name, rolsuper bool, rolinherit bool DEFAULT true, rolcreaterole bool, rolcreatedb bool,
  rolcanlogin bool DEFAULT true, rolreplication bool, rolconnlimit int4 DEFAULT -1, rolpassword text, rolvaliduntil text, rolbypassrls bool,
  rolconfig text[], oid oid);
CREATE TABLE pg_namespace (oid oid, nspname name, nspowner oid DEFAULT 10, nspacl text[]);
CREATE TABLE pg_settings (name text, setting text, unit text, category text, short_desc text, extra_desc text, context text DEFAULT 'user',
  vartype text DEFAULT 'string', source text, min_val text, max_val text, enumvals text[], boot_val text, reset_val text, sourcefile text,
  sourceline int4, pending_restart bool);
CREATE TABLE pg_type (oid oid, typname name, typnamespace oid DEFAULT 11, typowner oid DEFAULT 10, typlen int2, typbyval bool,
  typtype char DEFAULT 'b', typcategory char, typispreferred bool, typisdefined bool DEFAULT true, typdelim char DEFAULT ',', typrelid oid,
  typsubscript regproc, typelem oid, typarray oid, typinput regproc, typoutput regproc, typreceive regproc, typsend regproc,
  typmodin regproc, typmodout regproc, typanalyze regproc, typalign char DEFAULT 'i', typstorage char DEFAULT 'p', typnotnull bool,
  typbasetype oid, typtypmod int4 DEFAULT -1, typndims int4, typcollation oid, typdefaultbin text, typdefault text, typacl text[]);
CREATE TABLE pg_class (oid oid, relname name, relnamespace oid, reltype oid, reloftype oid, relowner oid DEFAULT 10, relam oid,
  relfilenode oid, reltablespace oid, relpages int4, reltuples float4 DEFAULT -1, relallvisible int4, reltoastrelid oid, relhasindex bool,
  relisshared bool, relpersistence char DEFAULT 'p', relkind char, relnatts int2, relchecks int2, relhasrules bool, relhastriggers bool,
  relhassubclass bool, relrowsecurity bool, relforcerowsecurity bool, relispopulated bool DEFAULT true, relreplident char DEFAULT 'd',
  relispartition bool, relrewrite oid, relfrozenxid oid, relminmxid oid, relacl text[], reloptions text[], relpartbound text);
CREATE TABLE pg_attribute (attrelid oid, attname name, atttypid oid, attstattarget int4 DEFAULT -1, attlen int2, attnum int2, attndims int4,
  attcacheoff int4 DEFAULT -1, atttypmod int4, attbyval bool, attalign char DEFAULT 'i', attstorage char DEFAULT 'p', attcompression char,
  attnotnull bool, atthasdef bool, atthasmissing bool, attidentity char, attgenerated char, attisdropped bool, attislocal bool DEFAULT true,
  attinhcount int4, attcollation oid, attacl text[], attoptions text[], attfdwoptions text[], attmissingval text);
CREATE TABLE pg_attrdef (oid oid, adrelid oid, adnum int2, adbin text);
CREATE TABLE pg_description (objoid oid, classoid oid, objsubid int4, description text);
CREATE TABLE pg_index (indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool DEFAULT true,
  indisprimary bool DEFAULT true, indisexclusion bool, indimmediate bool DEFAULT true, indisclustered bool, indisvalid bool DEFAULT true,
  indcheckxmin bool, indisready bool DEFAULT true, indislive bool DEFAULT true, indisreplident bool, indkey int2vector,
  indcollation oidvector, indclass oidvector, indoption int2vector, indexprs text, indpred text);
CREATE TABLE pg_constraint (oid oid, conname name, connamespace oid DEFAULT 2200, contype char DEFAULT 'p', condeferrable bool,
  condeferred bool, convalidated bool DEFAULT true, conrelid oid, contypid oid, conindid oid, conparentid oid, confrelid oid,
  confupdtype char, confdeltype char, confmatchtype char, conislocal bool DEFAULT true, coninhcount int4, connoinherit bool, conkey int2[],
  confkey int2[], conpfeqop oid[], conppeqop oid[], conffeqop oid[], conexclop oid[], conbin text);

-- There is nothing of these kinds.

CREATE TABLE pg_auth_members (roleid oid, member oid, grantor oid, admin_option bool);
CREATE TABLE pg_collation (oid oid, collname name, collnamespace oid, collowner oid, collprovider char, collisdeterministic bool,
  collencoding int4, collcollate text, collctype text, collversion text);
CREATE TABLE pg_depend (classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype char);
CREATE TABLE pg_enum (oid oid, enumtypid oid, enumsortorder float4, enumlabel name);
CREATE TABLE pg_event_trigger (oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags text[]);
CREATE TABLE pg_extension (oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text, extconfig oid[],
  extcondition text[]);
CREATE TABLE pg_foreign_server (oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl text[],
  srvoptions text[]);
CREATE TABLE pg_foreign_table (ftrelid oid, ftserver oid, ftoptions text[]);
CREATE TABLE pg_inherits (inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool);
CREATE TABLE pg_language (oid oid, lanname name, lanowner oid, lanispl bool, lanpltrusted bool, lanplcallfoid oid, laninline oid,
  lanvalidator oid, lanacl text[]);
CREATE TABLE pg_opclass (oid oid, opcmethod oid, opcname name, opcnamespace oid, opcowner oid, opcfamily oid, opcintype oid,
  opcdefault bool, opckeytype oid);
CREATE TABLE pg_partitioned_table (partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector,
  partcollation oidvector, partexprs text);
CREATE TABLE pg_policy (oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual text,
  polwithcheck text);
CREATE TABLE pg_proc (oid oid, proname name, pronamespace oid, proowner oid, prolang oid, procost float4, prorows float4, provariadic oid,
  prosupport regproc, prokind char, prosecdef bool, proleakproof bool, proisstrict bool, proretset bool, provolatile char, proparallel char,
  pronargs int2, pronargdefaults int2, prorettype oid, proargtypes oidvector, proallargtypes oid[], proargmodes char[], proargnames text[],
  proargdefaults text, protrftypes oid[], prosrc text, probin text, prosqlbody text, proconfig text[], proacl text[]);
CREATE TABLE pg_publication (oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
  pubtruncate bool, pubviaroot bool);
CREATE TABLE pg_publication_rel (oid oid, prpubid oid, prrelid oid);
CREATE TABLE pg_range (rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc,
  rngsubdiff regproc);
CREATE TABLE pg_rewrite (oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool, ev_qual text,
  ev_action text);
CREATE TABLE pg_sequence (seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8,
  seqcycle bool);
CREATE TABLE pg_shdescription (objoid oid, classoid oid, description text);
CREATE TABLE pg_statistic_ext (oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxstattarget int4, stxkeys int2vector,
  stxkind char[], stxexprs text);
CREATE TABLE pg_trigger (oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool,
  tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector,
  tgargs text, tgqual text, tgoldtable name, tgnewtable name);
CREATE TABLE information_schema.routines (routine_catalog name, routine_schema name, routine_name name, routine_type text, data_type text);
CREATE TABLE information_schema.sequences (sequence_catalog name, sequence_schema name, sequence_name name, data_type text);
CREATE TABLE information_schema.referential_constraints (constraint_catalog name, constraint_schema name, constraint_name name,
  unique_constraint_catalog name, unique_constraint_schema name, unique_constraint_name name, update_rule text, delete_rule text);

-- The rest follow from those.

CREATE VIEW pg_am AS SELECT 405::oid AS oid, 'hash'::name AS amname, 'i'::char AS amtype;

CREATE VIEW pg_tablespace AS
  SELECT 1663::oid AS oid, 'pg_default'::name AS spcname, 10::oid AS spcowner, NULL::text[] AS spcacl, NULL::text[] AS spcoptions;

CREATE VIEW pg_user AS SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper FROM pg_roles;

CREATE VIEW pg_tables AS
  SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner, NULL::name AS tablespace,
    relhasindex AS hasindexes, relhasrules AS hasrules, relhastriggers AS hastriggers, relrowsecurity AS rowsecurity
  FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r';

CREATE VIEW pg_views AS
  SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner, pg_get_viewdef(c.oid) AS definition
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v';

CREATE VIEW pg_matviews AS
  SELECT nspname AS schemaname, relname AS matviewname, pg_get_userbyid(relowner) AS matviewowner, NULL::name AS tablespace,
    relhasindex AS hasindexes, relispopulated AS ispopulated, pg_get_viewdef(c.oid) AS definition
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm';

CREATE VIEW pg_indexes AS
  SELECT 'public'::name AS schemaname, t.relname AS tablename, i.relname AS indexname, NULL::name AS tablespace, pg_get_indexdef(i.oid) AS indexdef
  FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid;

CREATE VIEW information_schema.schemata AS
  SELECT current_catalog AS catalog_name, nspname AS schema_name, pg_get_userbyid(nspowner) AS schema_owner FROM pg_namespace;

-- Unlike PostgreSQL's, this has materialized views, since they are what a dashboard reads.
CREATE VIEW information_schema.tables AS
  SELECT current_catalog AS table_catalog, nspname AS table_schema, relname AS table_name,
    CASE relkind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END AS table_type,
    CASE WHEN relkind = 'r' AND nspname = 'public' THEN 'YES' ELSE 'NO' END AS is_insertable_into, 'NO' AS is_typed, NULL AS commit_action
  FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind <> 'i';

CREATE VIEW information_schema.views AS
  SELECT current_catalog AS table_catalog, nspname AS table_schema, relname AS table_name, pg_get_viewdef(c.oid) AS view_definition,
    'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('v', 'm');

CREATE VIEW information_schema.columns AS
  SELECT current_catalog AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
    attnum::int AS ordinal_position, adbin AS column_default, CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
    CASE WHEN typelem = 0 THEN format_type(atttypid, NULL) ELSE 'ARRAY' END AS data_type,
    NULL::int AS character_maximum_length, NULL::int AS character_octet_length,
    CASE typname WHEN 'int8' THEN 64 WHEN 'float8' THEN 53 WHEN 'numeric' THEN (nullif(atttypmod, -1) - 4) >> 16 END AS numeric_precision,
    CASE typname WHEN 'int8' THEN 2 WHEN 'float8' THEN 2 WHEN 'numeric' THEN 10 END AS numeric_precision_radix,
    CASE typname WHEN 'int8' THEN 0 WHEN 'numeric' THEN (nullif(atttypmod, -1) - 4) & 65535 END AS numeric_scale,
    CASE typname WHEN 'date' THEN 0 WHEN 'timestamptz' THEN 6 WHEN 'interval' THEN 6 END AS datetime_precision,
    NULL AS interval_type, NULL AS character_set_name, NULL AS collation_name, NULL AS domain_schema, NULL AS domain_name,
    current_catalog AS udt_catalog, 'pg_catalog' AS udt_schema, typname AS udt_name,
    'NO' AS is_identity, NULL AS identity_generation, 'NEVER' AS is_generated, NULL AS generation_expression,
    CASE relkind WHEN 'r' THEN 'YES' ELSE 'NO' END AS is_updatable
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE relkind <> 'i';

CREATE VIEW information_schema.table_constraints AS
  SELECT current_catalog AS constraint_catalog, 'public' AS constraint_schema, conname AS constraint_name,
    current_catalog AS table_catalog, 'public' AS table_schema, relname AS table_name,
    'PRIMARY KEY' AS constraint_type, 'NO' AS is_deferrable, 'NO' AS initially_deferred
  FROM pg_constraint JOIN pg_class c ON c.oid = conrelid;

CREATE VIEW information_schema.key_column_usage AS
  SELECT current_catalog AS constraint_catalog, 'public' AS constraint_schema, conname AS constraint_name,
    current_catalog AS table_catalog, 'public' AS table_schema, relname AS table_name,
    attname AS column_name, attnum::int AS ordinal_position, NULL::int AS position_in_unique_constraint
  FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_attribute ON attrelid = conindid;

CREATE VIEW information_schema.constraint_column_usage AS
  SELECT table_catalog, table_schema, table_name, column_name, constraint_catalog, constraint_schema, constraint_name
  FROM information_schema.key_column_usage;
