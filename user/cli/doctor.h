/* `memtrace doctor`: what works on this machine for this user, and the fix for what does not. */
#pragma once

int doctor_main(char **argv);
