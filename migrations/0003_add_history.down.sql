DROP TABLE history, apps, deleted_experiments, ended_sessions, servers;
