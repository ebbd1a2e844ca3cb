-- The streams of the NEXMark suite: 50 seconds of a generated auction.
-- To read other data, rebind them, as in --source bid=bid.csv.

CREATE STREAM person (id INT, name TEXT, email TEXT, credit_card TEXT, city TEXT, state TEXT,
                      date_time TIMESTAMP, extra TEXT)
  ORDER BY date_time SOURCE 'nexmark:person?events=5000&rate=100';
CREATE STREAM auction (id INT, item_name TEXT, description TEXT, initial_bid INT, reserve INT,
                       date_time TIMESTAMP, expires TIMESTAMP, seller INT, category INT, extra TEXT)
  ORDER BY date_time SOURCE 'nexmark:auction?events=5000&rate=100';
CREATE STREAM bid (auction INT, bidder INT, price INT, channel TEXT, url TEXT,
                   date_time TIMESTAMP, extra TEXT)
  ORDER BY date_time SOURCE 'nexmark:bid?events=5000&rate=100';
