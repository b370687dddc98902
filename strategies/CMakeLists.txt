lockstep_library(strategies
  SOURCES cpu_parallel.cpp cpu_tiled.cpp fusing_strategy.cpp host_strategy.cpp periods.cpp registry.cpp stream_schedule.cpp
  CUDA_SOURCES captured_fusion.cpp device_strategy.cpp fused_jit.cpp graph.cpp graph_node_update.cpp graph_parallel.cpp graph_rebuild.cpp graph_step.cpp graph_update.cpp
               graph_while.cpp multi_stream.cpp pooled_calls.cpp stream_pdl.cpp
               loops/conditional.cpp loops/kernels.cu loops/loop_graph.cpp loops/until_graph.cpp
  PUBLIC lockstep_capture lockstep_fusion)
