-- Expand bids: each bid in category 10, with its auction.
INCLUDE 'schema.sql';

SELECT b.*, a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS opened, a.expires,
       a.seller, a.category, a.extra AS auction_extra
FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10;
