fn main() {
    kubectl_quorate::complete();
}
