// The std::cout, std::cerr and std::clog that cells are linked to.
#include <ostream>

extern "C" void jitmagic_write(int stream, const char* data, size_t size);

namespace {

class Forwarder : public std::streambuf {
  public:
    explicit Forwarder(int stream) : stream_(stream) {}

  private:
    std::streamsize xsputn(const char* data, std::streamsize size) override {
        jitmagic_write(stream_, data, size);
        return size;
    }

    int overflow(int code) override {
        char byte = code;
        if (code != traits_type::eof()) xsputn(&byte, 1);
        return traits_type::not_eof(code);
    }

    int stream_;
};

Forwarder out(1), err(2);

void reset(std::ostream& stream, Forwarder& buffer) {
    stream.rdbuf(&buffer);
    stream.copyfmt(std::ostream(&buffer));
}

}  // namespace

extern "C" {
std::ostream __wrap__ZSt4cout(&out), __wrap__ZSt4cerr(&err), __wrap__ZSt4clog(&err);

// A cell starts afresh, without an earlier one's std::hex or error state.
void jitmagic_reset_streams() {
    reset(__wrap__ZSt4cout, out);
    reset(__wrap__ZSt4cerr, err);
    reset(__wrap__ZSt4clog, err);
}
}
