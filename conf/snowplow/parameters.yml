# The product interactions table of Snowplow's ecommerce model.
run:
  name: snowplow

data:
  columns:
    item: product_id
    time: derived_tstamp
    session: domain_sessionid
    visitor: domain_userid
    event: ecommerce_action_type
  event_types: [product_view, add_to_cart, transaction]
  require_event_types: false
  simulation: null # so that data.path is required
