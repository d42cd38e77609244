DROP TABLE unmatched_calls;
