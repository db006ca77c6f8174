# UserBehavior.csv of Alibaba's Taobao data: no header, and sessions from 30-minute gaps.
run:
  name: taobao

data:
  column_names: [user_id, item_id, category, event, timestamp]
  event_types: [pv] # page views
  simulation: null # so that data.path is required
