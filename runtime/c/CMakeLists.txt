target_sources(riffle PRIVATE call.cpp dlpack.cpp functions.cpp plans.cpp)
