# Segment's ecommerce events: its JSON logs, or its tables in a warehouse. Sessions come from gaps.
run:
  name: segment

data:
  columns: # the item is found by name, in `properties`, in an order's `products` or beside them
    time: timestamp
    visitor: anonymous_id
    event: event
  event_types: [Product Viewed, Product Added, Order Completed, product_viewed, product_added]
  require_event_types: false
  simulation: null # so that data.path is required
