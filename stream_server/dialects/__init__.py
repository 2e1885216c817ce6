"""Wire protocols as pure translation: messages to commands, events to messages, no I/O."""
