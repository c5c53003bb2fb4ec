$(call program,ending,ending/ending.c,PROGRAM_CC)
# At high addresses, where no small number in its data looks like a pointer to its heap.
$(call program,ending-stripped-static,ending/ending.c,PROGRAM_CC,-static-pie -s)
$(call program,global_map,ending/global_map.cpp,PROGRAM_CXX)

ENDING_DOUBLES := libcuda.so.listing libc10_cuda.so.double
$(call program,plugins/libcuda.so.listing,ending/listing_driver_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,plugins/libc10_cuda.so.double,ending/segment_pool_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,device_handles,ending/device_handles.c,PROGRAM_CC,-L$$(@D)/plugins $(ENDING_DOUBLES:%=-l:%) $$(PROGRAM_RUNPATH))
$(PROGRAMS)/device_handles: $(ENDING_DOUBLES:%=$(PROGRAMS)/plugins/%)
