target_sources(riffle_runtime PRIVATE call.cpp dlpack.cpp functions.cpp plans.cpp)
