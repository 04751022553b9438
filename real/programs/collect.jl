# Loads UCX, as MPI does, then allocates on several threads until the collector has to stop them.
Base.Libc.Libdl.dlopen("libucs.so.0")

Threads.@threads for _ in 1:400
    sum(zeros(200, 200))
end
