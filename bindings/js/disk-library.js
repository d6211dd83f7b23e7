// What Emscripten's raw file system leaves out, and the core relies on.
addToLibrary({
  // A model is replaced only once its successor is on the disk.
  fd_sync__deps: ["$SYSCALLS", "$ERRNO_CODES"],
  fd_sync: (fd) => {
    try {
      fs.fsyncSync(SYSCALLS.getStreamFromFD(fd).nfd);
      return 0;
    } catch (error) {
      return ERRNO_CODES[error.code] ?? ERRNO_CODES.EIO;
    }
  },
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  fd_sync__postset: `
    NODEFS.flagsForNode = ((convert) => (flags) =>
      convert(flags) | (flags & ${cDefs.O_NONBLOCK} ? fs.constants.O_NONBLOCK : 0))(NODEFS.flagsForNode);`,
});
