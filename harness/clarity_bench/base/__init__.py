"""What every other folder uses: errors, files, notices, hardware and references to models."""
