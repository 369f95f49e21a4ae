from unlens.threads import in_threads as in_threads
