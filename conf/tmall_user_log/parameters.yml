# Tmall's user_log_format1.csv, from IJCAI-15. Its times are only a month and a day, so a session
# is a user's day, in file order. The paper's Tmall benchmark is `--env tmall`.
run:
  name: tmall_user_log

data:
  columns:
    time: time_stamp
    event: action_type
  event_types: ["0"] # clicks
  time_format: "%m%d"
  simulation: null # so that data.path is required
