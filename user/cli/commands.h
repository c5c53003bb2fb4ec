/* Each command's entry point. argv[0] is the command's name, and the result is the exit status. */
#pragma once

int check_main(char **argv);
int collect_main(char **argv);
int compare_main(char **argv);
int debug_main(char **argv);
int doctor_main(char **argv);
int export_main(char **argv);
int profile_main(char **argv);
int snapshot_main(char **argv);
int top_main(char **argv);

/* For the Python package alone. */
int collect_temporary_main(char **argv);
int trim_session_main(char **argv);
int windows_main(char **argv);

/* For the collector alone. */
int collect_serve_main(char **argv);
