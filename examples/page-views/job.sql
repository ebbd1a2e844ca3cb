-- Views and readers of each page, by the hour. The job first catches up from the archive and then goes on
-- with live events on standard input, so the hour in which it starts is counted whole, and once.

CREATE STREAM hit (at TIMESTAMP, visitor TEXT, url TEXT) ORDER BY at
  SOURCE 'archive' THEN '-' WITH (format = 'jsonl');

-- The browsers that are known to belong to an account.
CREATE TABLE login (visitor TEXT, account TEXT) SOURCE 'logins.csv';

-- One name for a page: no host, query or fragment, no capitals, no slash at the end, and :id for a number.
CREATE FUNCTION page_of (url TEXT) RETURNS TEXT AS
  '/' || trim(regexp_replace(lower(url_path(url)), '/\d+\b', '/:id', 'g'), '/');

CREATE STREAM page_view AS
  SELECT page_of(url) AS page, coalesce(account, visitor) AS reader
  FROM hit LEFT JOIN login USING (visitor);

SELECT window_start AS hour, page, count(*) AS views, count(DISTINCT reader) AS readers
FROM page_view [TUMBLE 1 HOUR]
GROUP BY page;
