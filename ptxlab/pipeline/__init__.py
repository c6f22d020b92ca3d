"""From a source and a variant to a result, one module for each stage; studies, the cache and the runners."""
