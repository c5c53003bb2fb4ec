$(call program,unseen_returns,unseen_returns/unseen_returns.cpp,PROGRAM_CXX,-foptimize-sibling-calls)
$(call program,unseen_returns-throwing,unseen_returns/unseen_returns.cpp,PROGRAM_CXX,-foptimize-sibling-calls -DTHROWING_FORM_JUMPS)
