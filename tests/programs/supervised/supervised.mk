$(foreach name,signals resources raw_calls,$(call program,$(name),supervised/$(name).c,PROGRAM_CC))
$(call program,signals-stripped,supervised/signals.c,PROGRAM_CC,-static -s)
$(call program,sanitized-address,supervised/sanitized.c,PROGRAM_CC,-fsanitize=address -fno-omit-frame-pointer)
$(call program,sanitized-leak,supervised/sanitized.c,PROGRAM_CC,-fsanitize=leak -fno-omit-frame-pointer)
